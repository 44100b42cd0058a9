"""Challenges, checked by the engine."""

import streamlit as st

from advlab.ui import shell
from advlab.ui.challenges import play, progress

with shell.page("Challenges", play.ChallengesLink, play.ChallengesLink.challenge):
    play.show(play.ChallengesLink.challenge.value)

    st.divider()
    progress.show()
