"""How records are written as bytes. `content` tells a file's encoding, and each has a module here."""
