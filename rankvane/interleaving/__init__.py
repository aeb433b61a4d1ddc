"""Mix several rankings into one page, and read a preference from its clicks. Chance is always passed in."""
