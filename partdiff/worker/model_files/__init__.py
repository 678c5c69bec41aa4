"""Reads, checks, cleans and cuts model files, without TVM. Nothing in a model is ever run."""
