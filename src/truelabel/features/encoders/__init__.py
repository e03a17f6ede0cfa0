"""Pretrained encoders of texts and images. PyTorch and transformers are imported only when one is used."""
