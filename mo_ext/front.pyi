from front import *
