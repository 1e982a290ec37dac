"""The console: a page of plain ES modules in `page/`, and the verbs that it calls."""
