"""The lazy graph: its types, shapes and nodes, and their evaluation."""
