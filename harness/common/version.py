"""The version of ppm-zoo. `mlflow run` does not install the checkout, so there is no metadata to read."""

VERSION = "0.4.0"
