"""The files of a Whisper model, before and after it is converted."""

FILES = "config.json", "generation_config.json", "tokenizer.json", "model.safetensors"
# In the converted folder: each token's spelling on a line, and its row of the embedding in float16.
TOKENS_FILE, EMBEDDING_FILE = "tokens.txt", "embedding.bin"
# Raise this when converting gives a different folder, so that no older one is taken from a cache.
CONVERSION = 3
