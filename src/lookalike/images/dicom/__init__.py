"""DICOM files: their headers, frames and display."""
