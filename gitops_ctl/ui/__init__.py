"""The read-only web view: a server on loopback, the data of each page, and the page's own files."""
