title: Frankenstein, by Mary Shelley  # with one sentence on each line
licence: Public domain
urls:
  - https://raw.githubusercontent.com/Bodacious/RubyLLM/09a0b4f3243f12f436595aea2313adebd29b4309/documents/frankenstein_text.txt
sha256: 345ac951510062d8af128caae17e7c9a1e6529ef61e8c30eb3af5cf56fc129b0
