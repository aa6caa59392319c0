"""A repo's files to documents, app by app, and the rendered folder."""
