"""The ops of tensorflow-text: tokenizers and normalizers."""
