"""What the conformance tests share: the product, its packages, and drivers for outside programs."""
