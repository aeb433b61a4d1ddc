"""The search worker: it answers /select and /click, and never learns."""
