"""What a checkout says about how its project is installed and tested. None of the project's code is run."""

from syncbot.onboarding.survey.job import SuggestedJob, suggest_job

__all__ = ["SuggestedJob", "suggest_job"]
