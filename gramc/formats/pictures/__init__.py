"""Secondary structures as SVG: geometry first, then marks."""
