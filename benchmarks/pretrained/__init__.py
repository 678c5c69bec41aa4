"""Pretrained, full-size models: downloaded by name, exported as people do, and diagnosed."""
