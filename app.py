"""The home page."""

import streamlit as st

from advlab import digits
from advlab.digits.specimen import Specimen
from advlab.server import preloading
from advlab.ui.core import jobs, layout, prose, shell
from advlab.ui.labs import home
from advlab.ui.labs.home import HomeLink
from advlab.ui.widgets import digit_player, recording
from advlab.ui.widgets.digit_fields import SHOWPIECE

with shell.page("Adversarial Lab", HomeLink):
    st.html(f'<div class="lab-hero"><p>{prose.html(home.DEFINITION)}</p></div>')
    with layout.row():
        with st.container(key="start_here", width="content"):
            shell.link_to_start("stop_sign", "**Start here**")
        shell.link_to("stop_sign", "Or attack your own image", query={"step": "attack"})

    with st.container(key="view"):
        st.fragment(recording.of_the_sign().show)()
        st.caption(f"This is a recording of a real attack, with {recording.spec().budget_in_words}.")
        prose.paragraphs(home.RECORDING)

    prose.paragraphs(home.COURSE, "The course")
    cards = st.container(horizontal=True, key="story")
    for number, (path, story) in enumerate(home.STORIES.items(), 1):
        with cards.container(border=True, height="stretch"):
            shell.link_to_start(path, f"**{f'{number}. ' * (path != 'class')}{shell.PAGES[path].title}**")
            st.markdown(story)

    prose.paragraphs(home.DIGIT, "It works on the simplest model too")
    digit_player.epsilon_scrubber(Specimen.pick(digits.load(), SHOWPIECE), "fgsm", HomeLink.epsilon, download=False)
    prose.paragraphs(home.CLEVER_HANS, "The horse that could count")
    preloading.begin(jobs.RUNTIME)
