"""What callers are told. Every key is always there, and no key is a user's text. NaN is written as null."""
