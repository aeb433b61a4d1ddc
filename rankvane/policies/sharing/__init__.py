"""The maths of learning across queries: what other queries and features say of a document before its own clicks do."""
