"""The one trainer, in parts: `trainer.py` holds the loop, and each other module one thing that it needs."""
