"""Whom to recruit, and which links to add or cut, so that most of an audience comes to favour a goal."""
