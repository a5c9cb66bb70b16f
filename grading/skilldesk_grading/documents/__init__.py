"""Word files, sheets, slides, PDFs and pictures, as text and images that a model can take."""
