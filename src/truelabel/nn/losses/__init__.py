"""One module a method. Each loss is called as ``loss(logits, labels)``."""
