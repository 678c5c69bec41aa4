"""What a report shows, as plain text in plain records. The formats only lay it out."""
