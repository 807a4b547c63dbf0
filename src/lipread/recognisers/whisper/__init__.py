"""OpenAI's Whisper, run by ONNX Runtime."""
