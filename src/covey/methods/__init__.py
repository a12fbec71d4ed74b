"""The clustering methods: checked arrays in, a frozen result out."""
