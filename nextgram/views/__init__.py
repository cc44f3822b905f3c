"""Drawing the values that the library computed: as HTML, as text, and as plots."""
