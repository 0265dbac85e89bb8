"""The live workbench: the page of `neurotile view`, served locally, with settings to change."""
