"""What all pages share: the list layout, export, charts, API paging and static files."""
