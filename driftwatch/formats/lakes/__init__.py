"""The files that a path, a folder, a glob or an s3:// URL names."""
