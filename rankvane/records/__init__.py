"""What is stored, as types and bytes. Nothing here reads or writes."""
