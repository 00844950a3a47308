"""Reading the words in pictures, with the PP-OCR models that RapidOCR's package holds."""
