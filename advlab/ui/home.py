"""The home page's link."""

from advlab.ui.fields import Number
from advlab.ui.links import Link


class HomeLink(Link):
    path = ""
    epsilon = Number(14, 0, 30)
