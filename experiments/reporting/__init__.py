"""The statistics, tables and figures that several commands use."""
