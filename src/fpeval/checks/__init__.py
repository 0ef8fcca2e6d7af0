"""Do these inputs belong together?"""
