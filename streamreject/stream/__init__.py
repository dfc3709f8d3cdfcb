"""Messages in, outcomes out: schemas, the operator, iterators and files."""
