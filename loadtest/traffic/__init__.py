"""Things that happen at every site, each played beside a clean twin."""
