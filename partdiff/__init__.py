"""Explains why TVM partitions two exports of one model differently."""
