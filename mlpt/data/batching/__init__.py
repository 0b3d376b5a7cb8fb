"""Which examples each update holds, and how they are laid out."""
