"""Reading text, archives, documents, expressions, numbers and names, within the limits of size."""
