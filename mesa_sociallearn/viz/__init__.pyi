from .network import draw_network as draw_network
from .style import save as save
