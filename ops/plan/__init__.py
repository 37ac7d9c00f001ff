"""The ops that a plan holds, under the names that it stores."""
