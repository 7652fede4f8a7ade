"""Read and write reports in the mutation-testing-report-schema format."""
