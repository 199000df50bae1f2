"""Deciding one answer to one instance, by a witness or by a proved bound. Start at `checks`."""
