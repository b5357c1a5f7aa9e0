"""Infrastructure that CT and tape inspection share."""
