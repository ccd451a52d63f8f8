"""Schematic pictures: one scene for each kind of entity, varied by a seed."""

import io
import math
from random import Random

from PIL import Image
from PIL.ImageDraw import ImageDraw

WIDTH, HEIGHT = 160, 120

Colour = tuple[int, ...]
SKY, WATER, GRASS = (170, 205, 235), (50, 105, 175), (105, 160, 85)
ROCK, DARK, PAPER, SAND = (120, 115, 115), (45, 45, 55), (235, 232, 225), (200, 165, 105)


def draw_picture(scene: str, seed: str) -> bytes:
    """The scene as a PNG file."""
    background, paint = SCENES[scene]
    random = Random(seed)
    image = Image.new("RGB", (WIDTH, HEIGHT), _near(background, random))
    paint(ImageDraw(image), random)
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()


def _near(colour: Colour, random: Random) -> Colour:
    return tuple(channel + random.randint(-18, 18) for channel in colour)


def _any_colour(random: Random) -> Colour:
    return tuple(random.randint(20, 235) for _ in range(3))


def _peaks(draw: ImageDraw, random: Random) -> None:
    for x in random.sample(range(25, 140, 18), 3):
        top = random.randint(10, 50)
        draw.polygon([(x - 75, top + 112), (x, top), (x + 75, top + 112)], _near(ROCK, random))
        draw.polygon([(x - 12, top + 18), (x, top), (x + 12, top + 18)], "white")


def _river(draw: ImageDraw, random: Random) -> None:
    bend, phase = random.randint(10, 30), random.uniform(0, math.tau)
    water = _near(WATER, random)
    for x in range(WIDTH):
        draw.circle((x, round(60 + bend * math.sin(phase + x / 22))), 4 + x // 25, water)


def _skyline(draw: ImageDraw, random: Random) -> None:
    for x in range(0, WIDTH, 20):
        top = random.randint(20, 85)
        draw.rectangle((x, top, x + 17, HEIGHT), _near(DARK, random))
        for y in range(top + 6, HEIGHT, 12):
            draw.rectangle((x + 6, y, x + 11, y + 4), SAND)


def _portrait(draw: ImageDraw, random: Random) -> None:
    x, shoulders = random.randint(65, 95), random.randint(38, 52)
    shade = _near(DARK, random)
    draw.ellipse((x - shoulders, 74, x + shoulders, 170), shade)
    draw.ellipse((x - 21, random.randint(14, 24), x + 21, 78), shade)


def _flag(draw: ImageDraw, random: Random) -> None:
    stripes, upright = random.randint(2, 4), random.random() < 0.5
    for stripe in range(stripes):
        x, y = (WIDTH * stripe // stripes, 0) if upright else (0, HEIGHT * stripe // stripes)
        draw.rectangle((x, y, WIDTH, HEIGHT), _any_colour(random))


def _map(draw: ImageDraw, random: Random) -> None:
    land = _near(GRASS, random)
    for _ in range(14):
        draw.circle((random.randint(40, 120), random.randint(30, 90)), random.randint(8, 22), land)


def _filmstrip(draw: ImageDraw, random: Random) -> None:
    for x in range(-random.randint(0, 40), WIDTH, 60):
        draw.rectangle((x, 26, x + 53, 94), _any_colour(random))
    for x in range(4, WIDTH, 16):
        for y in (8, 103):
            draw.rectangle((x, y, x + 8, y + 9), PAPER)


def _logo(draw: ImageDraw, random: Random) -> None:
    colour = _any_colour(random)
    draw.regular_polygon((80, 48, 34), random.randint(3, 8), random.randint(0, 90), colour)
    draw.circle((80, 48), random.randint(6, 13), PAPER)
    draw.rectangle((40, 94, 120, 104), colour)


def _animal(draw: ImageDraw, random: Random) -> None:
    fur, back = _near(SAND, random), random.randint(35, 55)
    draw.ellipse((38, back, 118, 82), fur)
    draw.circle((122, back), random.randint(12, 18), fur)
    draw.line((42, 66, 20, random.randint(35, 80)), fur, 4)
    for x in (50, 62, 92, 104):
        draw.line((x, 70, x + random.randint(-5, 5), 106), fur, 7)


def _plate(draw: ImageDraw, random: Random) -> None:
    draw.circle((80, 60), 54, "white", ROCK, 2)
    for _ in range(12):
        centre = random.randint(56, 104), random.randint(36, 84)
        draw.circle(centre, random.randint(6, 13), (210, random.randint(50, 200), 50))


def _ship(draw: ImageDraw, random: Random) -> None:
    steel, bow = _near(ROCK, random), random.randint(135, 152)
    draw.rectangle((0, 86, WIDTH, HEIGHT), _near(WATER, random))
    draw.polygon([(14, 74), (bow, 72), (bow - 14, 92), (22, 92)], steel)
    for x in range(46, 106, 15):
        draw.rectangle((x, random.randint(30, 62), x + 10, 74), steel)
    draw.line((104, 70, 128, 60), DARK, 3)


def _diagram(draw: ImageDraw, random: Random) -> None:
    nodes = [(x, random.randint(15, 105)) for x in range(20, WIDTH, 30)]
    draw.line(nodes, DARK, 2)
    for node in nodes:
        draw.circle(node, 8, _any_colour(random), DARK)


SCENES = {
    "animal": (GRASS, _animal),
    "diagram": (PAPER, _diagram),
    "filmstrip": (DARK, _filmstrip),
    "flag": (PAPER, _flag),
    "logo": (PAPER, _logo),
    "map": (WATER, _map),
    "peaks": (SKY, _peaks),
    "plate": (SAND, _plate),
    "portrait": (PAPER, _portrait),
    "river": (GRASS, _river),
    "ship": (SKY, _ship),
    "skyline": (SKY, _skyline),
}
