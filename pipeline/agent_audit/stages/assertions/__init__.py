"""Write assertions: code and the writer propose, and evidence selects."""
