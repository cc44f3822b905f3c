"""How GPT-2's files, and Hugging Face's after them, write bytes as printable characters.

A printable byte stands for itself, and the others for the characters from 256 on: a space is "Ġ".
"""

_HIDDEN = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]

CHARACTER_OF = [chr(256 + _HIDDEN.index(b)) if b in _HIDDEN else chr(b) for b in range(256)]
BYTE_OF = {character: byte for byte, character in enumerate(CHARACTER_OF)}
