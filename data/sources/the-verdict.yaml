title: The Verdict, by Edith Wharton
licence: Public domain
urls:
  - https://raw.githubusercontent.com/rasbt/LLMs-from-scratch/28c65cdfbc3338e2e040016eea4b7fdf556e4d57/ch02/01_main-chapter-code/the-verdict.txt
sha256: b41e41a68f0398a3154ae69e2e4c0e2694e17fe0d66730536837f1b01935b31f
