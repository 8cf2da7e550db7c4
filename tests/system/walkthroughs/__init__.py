"""Browser tests of the product's five main user scenarios."""
