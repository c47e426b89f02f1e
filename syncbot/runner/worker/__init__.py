"""What runs on the far side of the seam, next to project code. It holds no token and starts quickly."""
