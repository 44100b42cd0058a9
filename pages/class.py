"""A room: the teacher opens it, and students join."""

from advlab import classroom
from advlab.ui import room, shell, storage
from advlab.ui.class_page import contest, door, inside
from advlab.ui.class_page.settings import ClassLink

with shell.page("Class", ClassLink, ClassLink.chapter):
    storage.wait_for(room.KEPT)
    here = room.presence()
    if here and (here.teaches or ClassLink.room.value in ("", here.room.code)):
        chapters = {"room": inside.the_room, "votes": inside.votes, "contest": contest.show}
        chapters[ClassLink.chapter.value](here)
    elif room.trouble() == classroom.UNREACHABLE:
        door.away()
    else:
        door.show()
