"""Reads CSV files and workbooks into named columns, and parses their numbers and dates."""
