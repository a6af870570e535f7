"""The home pages of sites, workflows, owners and groups, their past, and the marks on charts."""
