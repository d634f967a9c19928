"""PyTorch code, unchanged: its transforms as native ops, and its DataLoader on our kernels."""
