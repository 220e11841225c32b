"""Reading text, archives, documents, expressions, numbers and names, within stated limits."""
